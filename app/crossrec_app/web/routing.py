"""The router for routes that need a key."""

from collections.abc import Callable, Coroutine
from inspect import isclass
from typing import Any, get_origin, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from crossrec.errors import InvalidInputError
from crossrec.schemas import Input
from crossrec_app.web.json_shape import require_modest_shape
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
        answer, in_query = TypeAdapter(self.response_model), self.methods in ({"GET"}, {"DELETE"})

        async def handle(request: Request) -> Response:
            try:
                if in_query:
                    given = model.model_validate(_parameters(request, lists))
                else:
                    require_modest_shape(body := await request.body())
                    given = model.model_validate_json(body)
            except ValidationError as error:
                causes = error.errors(include_url=False, include_input=False)
                raise RequestValidationError([cause | {"loc": ("body", *cause["loc"])} for cause in causes]) from None
            result = await self.endpoint(request, given)
            if result is None:
                return Response(status_code=204)
            return Response(answer.dump_json(answer.validate_python(result)), media_type="application/json")

        return handle


def _parameters(request: Request, lists: set[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if name in lists:
            found.setdefault(name, []).append(value)
        elif name in found:
            raise InvalidInputError("it is given more than once", field=name[:100])
        else:
            found[name] = value
    return found


def keyed_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=_ModelRoute,
        generate_unique_id_function=lambda route: route.name,
        responses=documented(400, 401, 403, 404, 408, 409, 413, 422, 503),
    )
