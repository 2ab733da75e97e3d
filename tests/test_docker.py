import re

import yaml

from tests.support import ROOT

SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def test_no_two_services_build_one_tag_and_none_publishes_a_port():
    tags = [service.get("image", name) for name, service in SERVICES.items() if "build" in service]
    assert len(set(tags)) == len(SERVICES) and not any("ports" in service for service in SERVICES.values())


def test_the_output_folder_is_not_made_by_root():
    assert SERVICES["catalog"]["volumes"][-1]["bind"] == {"create_host_path": False} and SERVICES["catalog"]["user"]


def test_every_worker_command_leaves_memory_to_the_system():
    commands = re.findall(r"dask worker .*", (ROOT / "docs/catalogues.md").read_text())
    assert commands and all(
        "--memory-limit 0" in each for each in [*commands, " ".join(SERVICES["gpu0"]["entrypoint"])]
    )
