"""Reports as pages that need no server and load nothing from elsewhere."""

from pathlib import Path
from typing import Any

import jinja2

from autofly import folders


def write(file: Path, template: str, **values: Any) -> Path:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    folders.write(file, templates.get_template(template).render(values).encode())
    return file
