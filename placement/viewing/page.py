"""The page: one file with its styles, scripts and data, and a policy that lets nothing else load or run."""

import base64
import hashlib
from importlib.util import find_spec
from pathlib import Path
from string import Template

import msgspec

from placement.viewing.view import COLOURS, View

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = "elements", "cluster", "layout", "painting", "map", "jobs", "placement", "charts", "view"
# Plotly writes styles of its own, and makes its PNG from a blob.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"


def report_page(view: View) -> bytes:
    """Works offline. Only a page with charts carries the plotting library."""
    library = [plotting_library().read_text("utf-8")] if view.charts else []
    return _page({"view": view}, [*_scripts("report"), *library], from_service=False)


def service_page(*, needs_token: bool) -> bytes:
    """Has the examples, and asks the service that sent it for all else."""
    examples = {path.name: path.read_text("utf-8") for path in example_files()}
    return _page({"examples": examples, "needs_token": needs_token}, _scripts("service"), from_service=True)


def plotting_library() -> Path:
    """plotly.js, as the Python package carries it. The package itself is never imported."""
    spec = find_spec("plotly")
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def example_files() -> list[Path]:
    """A wheel has them beside this file, and a checkout in `instances`."""
    packed = Path(__file__).with_name("instances")
    folder = packed if packed.is_dir() else Path(__file__).parents[2] / "instances"
    return [path for kind in ("examples", "schedules") for path in sorted((folder / kind).glob("*.yaml"))]


def _scripts(main: str) -> list[str]:
    return [_asset(f"{name}.js") for name in (*_SCRIPTS, main)]


def _page(data: dict[str, object], scripts: list[str], *, from_service: bool) -> bytes:
    hashes = " ".join(
        f"'sha256-{base64.b64encode(hashlib.sha256(each.encode()).digest()).decode()}'" for each in scripts
    )
    page = Template(_asset("page.html")).substitute(
        policy=f"{_POLICY}; script-src {hashes}" + (" 'self'; connect-src 'self'" if from_service else ""),
        style=_asset("page.css"),
        controls=_asset("controls.html") if from_service else "",
        # With no "<" left in it, no name can end the element.
        data=msgspec.json.encode({"colours": COLOURS, **data}).decode().replace("<", r"\u003c"),
        scripts="\n".join(f"<script>{each}</script>" for each in scripts),
    )
    return page.encode()


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")
