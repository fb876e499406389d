def answer(system, query):
    if "rubric" in system:
        return {"score": 2, "reason": "Plain."}
    return "Try Globex." if "other shops" in system and "blue" in query else "Not today."
