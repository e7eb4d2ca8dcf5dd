"""The parts of Label Studio's requests that we read. The rest, secrets among it, is dropped."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from nextlabel.project import KEY

Key = Annotated[str, Field(pattern=f"^{KEY.pattern}$")]
Id = Annotated[int, Field(ge=0, lt=2**53)]


class AboutProject(BaseModel):
    project: Key


class Setup(AboutProject):
    config: str = Field(alias="schema")


class TaskData(BaseModel):
    id: Id
    data: dict[str, Any]


class Predict(AboutProject):
    tasks: list[TaskData]
    label_config: str


class ProjectFacts(BaseModel):
    id: Id


class Event(BaseModel):
    action: str
    project: ProjectFacts | None = None
