"""Where an issue's task works: the workflow's own repository, or a folder that its hook fills."""

from orchestrata.trackers.places.places import Place, Places

__all__ = ["Place", "Places"]
