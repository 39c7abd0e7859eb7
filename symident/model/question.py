"""A model with what is asked of it, read once."""

from dataclasses import dataclass, replace

from symident.model.queries import Conditional, Knowledge, Query
from symident.model.query_reader import read_conditional, read_knowledge, read_query
from symident.model.spec import Spec


@dataclass(frozen=True)
class Question:
    """What every engine, bound and estimator is handed."""

    spec: Spec
    query: Query
    knowledge: Knowledge
    using: Conditional | None = None
    """The only evidence, in place of the observed law."""

    @classmethod
    def read(cls, spec: Spec, query: str, using: str = "") -> "Question":
        spec = replace(spec, queries=(query,), using=using)
        parsed, knowledge = read_query(spec, query), read_knowledge(spec)
        evidence = Conditional(using, *read_conditional(spec, using)) if using else None
        return cls(spec, parsed, knowledge, evidence)

    def on(self, spec: Spec) -> "Question":
        """Return the same question about a changed model, with what that model knows."""
        return self.read(spec, self.query.text, self.using.text if self.using else "")

    def asking(self, query: str) -> "Question":
        spec = replace(self.spec, queries=(query,))
        return replace(self, spec=spec, query=read_query(spec, query))

    def knowing(self, *statements: str) -> "Question":
        return self.on(replace(self.spec, known=self.spec.known + statements))
