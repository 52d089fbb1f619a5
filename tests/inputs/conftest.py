import json

import pytest

import bayplan


@pytest.fixture
def load(tmp_path):
    """Loads each argument as one file: text as it stands, and anything else as JSON."""

    def load_files(*files, **options):
        paths = [tmp_path / f"{index}.yaml" for index in range(len(files))]
        for path, content in zip(paths, files, strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return bayplan.load(paths, **{"kubernetes_version": "1.34", **options})

    return load_files
