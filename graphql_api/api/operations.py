"""What happens before and after an operation runs, whether it comes by HTTP or by WebSocket."""

from functools import partial

from starlette.requests import HTTPConnection
from strawberry.types import ExecutionResult

from graphql_api.api.callers import Callers, origin_of
from graphql_api.api.context import Context, Streaming
from graphql_api.api.errors import as_graphql_error, format_error
from graphql_api.api.limits.bodies import check_variables
from graphql_api.api.limits.cost import Budget
from graphql_api.api.limits.documents import parsed
from graphql_api.api.metrics import Metrics
from graphql_api.api.schema import build_schema, primehub_fields
from graphql_api.app.logs import note
from graphql_api.app.services import Services
from graphql_api.app.settings import Settings
from graphql_api.base.documents import Document
from graphql_api.base.errors import MoorageError, TooFrequent
from graphql_api.identity.caller import Caller


class Operations:
    def __init__(
        self, services: Services, settings: Settings, callers: Callers, metrics: Metrics
    ) -> None:
        self.schema = build_schema()
        self.callers = callers
        self._services = services
        self._settings = settings
        self._metrics = metrics
        self._primehub_fields = primehub_fields()

    async def context(self, request: HTTPConnection, header: str | None = None) -> Context:
        header = header or request.headers.get("authorization", "")
        identity: Caller | MoorageError
        try:
            identity = await self.callers.identify(request, header)
        except TooFrequent:
            raise
        except MoorageError as error:
            identity = error
        return Context(
            self._services,
            identity,
            origin_of(request, self._settings.public_url),
            Budget(self._settings.max_cost),
            Streaming(self.callers.streams.one_more, partial(self.callers.identify_again, header)),
        )

    def check(
        self,
        request: HTTPConnection,
        query: str | None,
        variables: Document | None,
        context: Context,
    ) -> None:
        """Raises LimitExceeded for a document that is not even worth starting."""
        with self.callers.paying_for_time(request, context.identity):
            known = parsed(self.schema._schema, query) if query else None
            if known is None:
                return
            check_variables(variables or {}, known.variable_uses)
            if known.estimated_cost > context.budget.limit:
                raise context.budget.refusal()
            known.validate(self.schema._schema)

    def answer(self, result: ExecutionResult, context: Context) -> Document:
        budget = context.budget
        is_overdrawn, budget.spent = budget.is_overdrawn, 0  # Each event of a stream starts anew.
        if is_overdrawn:
            refusal = budget.refusal()
            refusal.add_note("Any mutation in it has been carried out.")
            return {"data": None, **self.refusal(refusal)}
        if not result.errors:
            return {"data": result.data}
        errors = [format_error(error, self._primehub_fields) for error in result.errors]
        return {"data": result.data, "errors": self._counted(errors)}

    def refusal(self, error: MoorageError) -> Document:
        return {"errors": self._counted([format_error(as_graphql_error(error), ())])}

    def _counted(self, errors: list[Document]) -> list[Document]:
        codes = sorted({error["extensions"]["code"] for error in errors})
        note(errors=codes)
        for code in codes:
            self._metrics.errors.labels(code).inc()
        return errors
