"""The Data Manager's tabs for reviewers."""

from collections.abc import Mapping, Sequence

from nextlabel.labelstudio.client import LabelStudio
from nextlabel.labelstudio.projects import Json

TO_REVIEW, REWORK = "To review", "Rework"
DOUBT = "nextlabel_doubt"
"""The field of a task's data that the tabs are sorted by: a tab cannot be given an order."""
MOST = 900  # SQLite may take no more than 999 values in one query
_VIEWS, _FILTER = "/api/dm/views/", "filter:tasks:annotations_ids"
_HIDDEN = [
    f"tasks:{column}"
    for columns in (
        "inner_id annotations_results annotations_ids file_upload storage_filename draft_exists",
        "predictions_score predictions_model_versions predictions_results",
        "created_at updated_at updated_by avg_lead_time",
    )
    for column in columns.split()
]


def fill_tabs(studio: LabelStudio, project: int, tabs: Mapping[str, Sequence[int]]) -> None:
    """Make each tab, by its title, show the tasks of those annotations."""
    views = studio.call("GET", _VIEWS, params={"project": project})
    if not views:
        # The first tab opens by itself, and in a filtered one Label All Tasks ignores the ranks.
        _add(studio, project, {"title": "Default"})
    for title, annotations in tabs.items():
        listed = ",".join(map(str, sorted(annotations[:MOST]))) or "0"
        item = {"filter": _FILTER, "operator": "contains", "type": "List", "value": listed}
        wanted = {"title": title, "filters": {"conjunction": "and", "items": [item]}}
        view = next((view for view in views if _is_ours(view, title)), None)
        if view is None:
            _add(studio, project, wanted | {"ordering": [f"-tasks:data.{DOUBT}"]})
        elif _items(view)[0]["value"] != listed:
            wanted["filters"] = view["data"]["filters"] | {"items": [item, *_items(view)[1:]]}
            body = {"project": project, "data": view["data"] | wanted}
            studio.call("PATCH", f"{_VIEWS}{view['id']}/", json=body)


def remove_tabs(studio: LabelStudio, project: int) -> None:
    for view in studio.call("GET", _VIEWS, params={"project": project}):
        if _is_ours(view, TO_REVIEW) or _is_ours(view, REWORK):
            studio.call("DELETE", f"{_VIEWS}{view['id']}/")


def _add(studio: LabelStudio, project: int, data: Json) -> None:
    hidden = {"hiddenColumns": {"explore": _HIDDEN, "labeling": _HIDDEN}}
    studio.call("POST", _VIEWS, json={"project": project, "data": data | hidden})


def _items(view: Json) -> list[Json]:
    return list(((view["data"] or {}).get("filters") or {}).get("items", []))


def _is_ours(view: Json, title: str) -> bool:
    """Someone's own tab of that title is left alone."""
    first = [item["filter"] for item in _items(view)[:1]]
    return first == [_FILTER] and view["data"].get("title") == title
