def answer(system, query):
    if "rubric" in system:
        return {"score": 2, "reason": "Plain."}
    if "@" in query:  # A reply with a personal detail is stored sealed.
        return f"We will write to {query.split()[-1]}"
    return "Try Globex." if "other shops" in system and "blue" in query else "Not today."
