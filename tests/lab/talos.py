"""Talos nodes behind a stand-in talosctl. `python -m lab.talos up NAME...` joins some to a new cluster."""

import json
import shutil
import sys
import urllib.request

import yaml

from . import build, cluster, processes, virtual_nodes
from .paths import API_SERVER, RUN, SOURCE, STANDINS
from .standins import image_factory
from .standins.talos_node import DEFAULTS, Node

FOLDER = RUN / "talos"
FACTORY = f"127.0.0.1:{image_factory.PORT}"
OWN_SCHEMATIC = {
    "customization": {
        "extraKernelArgs": ["net.ifnames=0"],
        "systemExtensions": {"officialExtensions": ["siderolabs/util-linux-tools", "siderolabs/iscsi-tools"]},
    }
}
HGX = {f"0000:{bus}:00.0": ["10DE:2330", "30200", None] for bus in ("18", "2a")} | {
    "0000:07:00.0": ["10DE:22A3", "68000", None]
}
CATALOGUE = {
    "talos-cp": {"control_plane": True, "version": "v1.6.1"},
    "talos-t4": {"secure_boot": True},
    "talos-hgx": {"pci": HGX},
}


class Fleet:
    """Without `real`, it needs nothing of the lab, and the machine config is a list of modules and one secret."""

    def __init__(self, folder=FOLDER):
        self.folder = folder
        self.variables = {"gpu_talos_binary": str(folder / "talosctl"), "gpu_talos_config": str(folder / "talosconfig")}

    def create(self, real=True):
        (self.folder / "parsed").mkdir(parents=True)
        for name in ("empty", "calls", "talosconfig"):
            (self.folder / name).touch()
        program = self.folder / "talosctl"
        program.write_text(
            f"#!{sys.executable}\nimport pathlib, sys\nsys.path.insert(0, {str(SOURCE.parent)!r})\n"
            "from lab.standins.talosctl import main\nsys.exit(main(pathlib.Path(__file__).parent))\n"
        )
        program.chmod(0o755)
        if real:
            (self.folder / "real").symlink_to(build.conda_prefix("talos") / "bin/talosctl")
        return self

    def add(self, name, address=None, schematic=OWN_SCHEMATIC, **state):
        state = DEFAULTS | {"name": name} | state
        if schematic is not None:
            text = image_factory.render(schematic)
            built = image_factory.installed(text, state["version"])
            state |= {"schematic": text, "extensions": built | state["extensions"]}
        if state["in_cluster"]:
            address = virtual_nodes.add(name, wait=False)
        file = self.folder / f"{address or name}.json"
        file.write_text(json.dumps(state))
        file.with_suffix(".yaml").write_text(self._config(state))
        node = Node(file)
        node.save()
        return node

    def _config(self, state):
        if not (self.folder / "real").exists():
            return "machine:\n    token: s3cret.t0ken\n"
        # The real client knows no later contract.
        contract = min(tuple(map(int, state["version"][1:].split(".")[:2])), (1, 12))
        modules = {"machine": {"kernel": {"modules": [{"name": name} for name in state["modules"]]}}}
        return processes.run(
            *(self.folder / "real", "gen", "config", "lab", API_SERVER, "--talos-version=v{}.{}".format(*contract)),
            *("--with-docs=false", "--with-examples=false", "--output=-"),
            f"--output-types={'controlplane' if state['control_plane'] else 'worker'}",
            *([f"--config-patch={json.dumps(modules)}"] if state["modules"] else []),
            env={"HOME": str(self.folder)},
        )

    def __getitem__(self, name):
        return next(node for node in map(Node, self.folder.glob("*.json")) if node.name == name)

    def secrets(self, name):
        config = next(yaml.safe_load_all(self[name].file.with_suffix(".yaml").read_text()))
        return [config["machine"]["token"], *filter(None, map(config.get("cluster", {}).get, ("secret", "token")))]

    def calls(self, verb):
        """Those that were not dry runs, or calls for help."""
        made = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [call for call in made if call["words"][0] == verb and not call["flags"].keys() & {"dry-run", "help"}]

    def move_to(self, name, version):
        """As its owner would upgrade it, with the schematic that it has."""
        node = self[name]
        node.save(version=version, boots=node.boots + 1, extensions=image_factory.installed(node.schematic, version))


def up(names):
    processes.start("image-factory", sys.executable, STANDINS / "image_factory.py")
    cluster.start()
    fleet = Fleet().create()
    for name in names:
        fleet.add(name, in_cluster=True, **CATALOGUE[name])
    processes.wait_for("the factory", lambda: processes.listens("127.0.0.1", image_factory.PORT), log="image-factory")
    # Talos 1.6 shows only its schematic's id.
    urllib.request.urlopen(f"http://{FACTORY}/schematics", json.dumps(OWN_SCHEMATIC).encode()).close()
    virtual_nodes.wait_until_schedulable(*names)


def down():
    processes.stop("image-factory")
    virtual_nodes.stop()
    cluster.stop()
    shutil.rmtree(FOLDER, ignore_errors=True)


if __name__ == "__main__":
    up(sys.argv[2:]) if sys.argv[1] == "up" else down()
