"""The usual alternative: a bare all-MiniLM-L6-v2 in PyTorch, behind plain FastAPI and uvicorn.

It only encodes, with no classifier on top. Run as `python -m benchmarks.serving.baseline PORT WORKERS`.
BARE_ENCODER names another encoder.
"""

import os
import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

ENCODER = os.environ.get("BARE_ENCODER", "sentence-transformers/all-MiniLM-L6-v2")


class Message(BaseModel):
    text: str = ""
    texts: list[str] = []


def create_app() -> FastAPI:
    from benchmarks.speed.bare import bare_encoder

    embed, app = bare_encoder(ENCODER), FastAPI()

    # On the event loop, because FastAPI's 40 threads would only fight over the cores.
    @app.post("/predict")
    async def predict(message: Message) -> dict[str, list[int]]:
        return {"intents": embed(message.texts or [message.text]).argmax(dim=1).tolist()}

    print("Encoder loaded", flush=True)
    return app


if __name__ == "__main__":
    port, workers = map(int, sys.argv[1:])
    uvicorn.run("benchmarks.serving.baseline:create_app", factory=True, port=port, workers=workers, access_log=False)
