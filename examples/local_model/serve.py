"""Serves a small open model on this machine until Ctrl-C. It needs `backslide[local]`."""

import threading

from backslide.targets.local import hub_weights, serve

server = serve(hub_weights("HuggingFaceTB/SmolLM2-1.7B-Instruct"), "smollm2", key="local")
print(f"export OPENAI_BASE_URL={server.listening_address}/v1 OPENAI_API_KEY=local", flush=True)
threading.Event().wait()
