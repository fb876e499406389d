from rag import chain


def answer(query):
    result = chain.invoke(query)
    return {"output": result["answer"], "context": result["context"]}
