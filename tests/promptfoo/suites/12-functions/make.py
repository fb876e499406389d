def prompt(context):
    return "Clean {tool} ({extra})".format(**context["vars"])


def get_var(name, prompt, variables):
    return {"output": variables["tool"].upper()}


def tests():
    return [
        {
            "vars": {"tool": "spade", "extra": "new"},
            "assert": [{"type": "contains", "value": "spade (new)"}],
        }
    ]
