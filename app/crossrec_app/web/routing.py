"""The router for routes that need a key."""

from collections.abc import Callable, Coroutine
from inspect import isclass
from typing import Any, get_origin, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from crossrec.schemas import Input
from crossrec_app.web.problems import documented


class _ModelRoute(APIRoute):
    """Hands an endpoint `(request, model)` a model that pydantic read straight from the body or the query.

    FastAPI would take the model apart field by field, which costs a request more than its scoring does. Pydantic's
    JSON parser also stops at a nesting depth of 200, and lets NaN through to be refused with its field's name.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        hints = get_type_hints(self.endpoint)
        model = next(
            (hint for name, hint in hints.items() if name != "return" and isclass(hint) and issubclass(hint, Input)),
            None,
        )
        if model is None:
            return super().get_route_handler()
        lists = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is list}
        answer, in_query = TypeAdapter(self.response_model), "GET" in (self.methods or ())

        async def handle(request: Request) -> Response:
            try:
                if in_query:
                    query = request.query_params
                    given = model.model_validate(
                        {key: query.getlist(key) if key in lists else query[key] for key in query}
                    )
                else:
                    given = model.model_validate_json(await request.body())
            except ValidationError as error:
                raise RequestValidationError(
                    [cause | {"loc": ("body", *cause["loc"])} for cause in error.errors(include_input=False)]
                ) from None
            result = await self.endpoint(request, given)
            return Response(answer.dump_json(answer.validate_python(result)), media_type="application/json")

        return handle


def keyed_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=_ModelRoute,
        generate_unique_id_function=lambda route: route.name,
        responses=documented(400, 401, 403, 404, 409, 413, 422, 503),
    )
