"""Handing pods back to the native scheduler, as far as Kubernetes allows."""

import threading
from collections.abc import Callable

from placement.formats.kubernetes.objects import Pod
from placement.managers.kubernetes import marks
from placement.managers.kubernetes.api import Api, RefusedError
from placement.managers.kubernetes.mirror import Mirror
from placement.managers.kubernetes.settings import Settings
from placement.managers.kubernetes.writing import Writer
from placement.managers.rounds import ManagerError


def unpin(pod: Pod, writer: Writer, settings: Settings) -> tuple[str, bool]:
    """A pin cannot be taken off, so only a new pod is free of it. Returns a line, and whether the pod was evicted."""
    state = f"{pod.full_name}: it is pinned to {marks.pinned_node(pod)}, and has not started"
    if not (settings.evict and pod.metadata.owner_references):
        return f"stuck {state}. A pin cannot be removed: create the pod anew.", False
    try:
        if settings.apply:
            writer.evict(pod)
    except RefusedError as error:
        return f"stuck {state}. It may not be evicted: {error}", False
    return f"evict {state}. Its controller makes a new one.", settings.apply


def release_all(api: Api, settings: Settings, say: Callable[[str], None]) -> None:
    """Gives the native scheduler every waiting pod that it can take, and names the rest."""
    writer, gated = Writer(api, lease=None), []
    for pod in Mirror(api, "/api/v1/pods", Pod, threading.Event()).current().values():
        if marks.pinned_node(pod):
            say(unpin(pod, writer, settings)[0])
        elif marks.awaits_us(pod) and marks.needs_binding(pod):
            say(f"stuck {pod.full_name}: its schedulerName cannot be changed. Create it anew without one.")
        elif marks.awaits_us(pod):
            say(f"hand back {pod.full_name}")
            gated.append(pod)
    if settings.apply and (failed := writer.release(gated)):
        raise ManagerError(f"{failed} pods could not be handed back. Run this again.")
