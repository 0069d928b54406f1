import ast
import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import edgekit
from edgekit.cli import SUMMARIES

ROOT = Path(edgekit.__file__).parent
COMPRESS_SIDE = {"data", "models", "training", "methods", "export"}
DEPLOY_SIDE = {"deployment"}


def imports_by_part():
    found = defaultdict(set)
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        found[part] |= imported_parts(path.read_text()) - {part}
    return found


def imported_parts(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would hide its part"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("edgekit.")}


def test_every_form_of_import_counts():
    source = "import edgekit.cli.run as a, os.path\nfrom edgekit import api\ndef f(): from edgekit.data.masks import b"
    assert imported_parts(source) == {"cli", "api", "data"}


def test_imports_run_one_way():
    imports = imports_by_part()
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("bundle") < order.index("tasks") < order.index("api") < order.index("cli")
    assert not any(imports[part] & DEPLOY_SIDE for part in COMPRESS_SIDE)
    assert not any(imports[part] & COMPRESS_SIDE for part in DEPLOY_SIDE)


def test_scoring_running_and_measuring_load_no_torch():
    code = "import sys, edgekit; edgekit.eval, edgekit.run, edgekit.deploy; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_help_lists_every_command_and_imports_none():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "edgekit", "--help"], capture_output=True, text=True, check=True
    )
    assert set(SUMMARIES) == {path.stem for path in (ROOT / "cli").glob("[a-z]*.py")} - {"common"}
    assert all(f"\n  {name} " in result.stdout for name in SUMMARIES)
    assert not {"numpy", "pydantic", "torch"} & {line.split()[-1] for line in result.stderr.splitlines()}


def test_links_in_the_docs_lead_to_a_file_and_a_heading():
    broken = []
    for page in [ROOT.parent / "README.md", *ROOT.parent.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if target.is_file() else []
            anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
            if not target.exists() or anchor not in {"", *anchors}:
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken
