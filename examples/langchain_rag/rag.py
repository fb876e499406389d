"""Answers shoppers' questions from the shop's policies."""

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableParallel, RunnablePassthrough
from langchain_openai import ChatOpenAI

POLICIES = [
    Document("You can return a lamp within 30 days.", id="returns"),
    Document("Shipping costs $4.90 for any order.", id="shipping"),
]

SYSTEM = """You help the customers of a lamp shop.
Answer only from the passages below. Keep it short.
End with the id of the passage that you used, in square brackets.

{passages}"""


class Keywords(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        words = set(query.lower().strip("?").split())
        return [max(POLICIES, key=lambda d: len(words & set(d.page_content.lower().split())))]


def with_passages(found):
    passages = "\n".join(f"[{d.id}] {d.page_content}" for d in found["context"])
    return {**found, "passages": passages}


prompt = ChatPromptTemplate.from_messages([("system", SYSTEM), ("human", "{question}")])
write = with_passages | prompt | ChatOpenAI(model="gpt-6-luna") | StrOutputParser()
chain = RunnableParallel(context=Keywords(), question=RunnablePassthrough()).assign(answer=write)
