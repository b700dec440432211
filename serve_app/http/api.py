"""The HTTP API: our own routes, joined with Rasa's."""

from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from prometheus_client import generate_latest

from ensemble_search.model.prediction import Prediction
from serve_app.http.feedback import routes as feedback_routes
from serve_app.http.metrics import CountsCollector
from serve_app.http.rasa.routes import routes as rasa_routes
from serve_app.http.rasa.schemas import VERSION
from serve_app.http.routing import MODEL_HEADER, LeanRoute, Service, openapi_options, parse, read_body, reply
from serve_app.http.schemas import Ok, Predictions, PredictRequest
from serve_app.http.systemone import routes as systemone_routes


def _complete_openapi(api: FastAPI) -> dict[str, Any]:
    """Add to FastAPI's spec what it cannot see: the parts of the bodies that we parse ourselves, and the token."""
    spec = FastAPI.openapi(api)
    for path in spec["paths"].values():
        if body := path.get("post", {}).get("requestBody"):
            spec["components"]["schemas"] |= body["content"]["application/json"]["schema"].pop("$defs", {})
    spec["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "query": {"type": "apiKey", "in": "query", "name": "token"},
    }
    return spec


def create_api(service: Service) -> FastAPI:
    # FastAPI's own /docs would run a script from a CDN, on a page where the token is typed.
    api = FastAPIOffline(title="Ensemble Search", version=VERSION, redoc_url=None)
    api.router.route_class = LeanRoute
    api.state.service = service
    if service.options.cors:
        api.add_middleware(
            CORSMiddleware,
            allow_origins=service.options.cors,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=[MODEL_HEADER, "Retry-After", "Warning"],
        )

    @api.post("/predict", response_model=Prediction | Predictions, **openapi_options(PredictRequest))
    async def predict(request: Request) -> Response:
        """The intents and entities of one text, or of each text in a batch."""
        service.require_token(request)
        body = parse(request, PredictRequest, await read_body(request))
        state = service.state(now=body.now, among=body.among, expect=body.expect)
        if "texts" in body.model_fields_set:
            return reply({"predictions": await service.predict(request, body.texts, state)})
        return reply((await service.predict(request, [body.text], state))[0])

    @api.get("/health", response_model=Ok)
    async def health(request: Request) -> Response:
        """Answers once a model is loaded and warm. It needs no token."""
        return reply({"status": "ok"})

    @api.get("/model", response_model=dict, **openapi_options())
    async def model(request: Request) -> Response:
        """The model that is being served: its id, intents and members."""
        service.require_token(request)
        return reply(service.manifest.summary())

    scrape = openapi_options()
    scrape["responses"][200] = {"content": {"text/plain": {"schema": {"type": "string"}}}}

    @api.get("/metrics", response_class=Response, **scrape)
    async def prometheus_metrics(request: Request) -> Response:
        """The counts of all replicas, for Prometheus."""
        service.require_token(request)
        collector = CountsCollector(await service.all_counts())
        return Response(generate_latest(collector), media_type="text/plain; version=0.0.4")

    api.include_router(feedback_routes(service))
    api.include_router(rasa_routes(service))
    api.include_router(systemone_routes(service))
    api.openapi = partial(_complete_openapi, api)  # type: ignore[method-assign]
    return api
