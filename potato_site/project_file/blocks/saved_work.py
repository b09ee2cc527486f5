"""The keys for importing the work that Potato saved in the project's folder. It is imported once."""

import os
from pathlib import Path

from potato_site.from_potato.folder import PotatoFolder
from potato_site.project_file.block import Block, Keys, Load, ProjectFile
from potato_site.project_file.blocks.layout import ItemLayout
from potato_site.project_file.blocks.project import ProjectKeys

IMPORTED = "saved_work"  # a key of `Load.memory`
SQLITE = "sqlite:///"


class Authentication(Keys):
    """Potato's `authentication` keys, which are read only to find its accounts."""

    method: str = "in_memory"
    user_config_path: str = ""
    database_url: str = f"{SQLITE}potato_users.db"


class SavedWork(Block):
    bring_saved_work: bool = True
    authentication: Authentication = Authentication()

    def check(self, file: ProjectFile) -> None:
        method, url = self.authentication.method, self.authentication.database_url
        if method != "in_memory" and not (method == "database" and url.startswith(SQLITE)):
            file.warn(
                "authentication.method", "Only accounts in Potato's own file, or in SQLite, come along."
            )
        if not file.errors and self.bring_saved_work:
            try:
                file.inputs.update(self._folder(file).saved_files())
            except ValueError as error:
                file.error("solo_mode.state_dir", f"{error}.")

    def finish(self, load: Load) -> None:
        folder = self._folder(load.file) if self.bring_saved_work else None
        if folder is None or not (files := folder.saved_files()):
            return
        changed = load.changed(f"{IMPORTED}.files", files)
        if not load.memory.get(IMPORTED):
            from potato_site.from_potato.saved_work import import_saved_work

            for line in import_saved_work(load.actor, folder):
                load.tell(line)
            load.memory[IMPORTED] = True
        elif changed:
            load.tell("Potato's saved files have changed since its work came along. They are not read again.")

    def _folder(self, file: ProjectFile) -> PotatoFolder:
        keys = file.block(ProjectKeys)
        layout = file.block(ItemLayout)
        solo = file.document.data.get("solo_mode")
        assert keys is not None and layout is not None
        output, state_dir = keys.output(file), isinstance(solo, dict) and solo.get("state_dir")
        return PotatoFolder(
            file.root,
            output,
            file.inside(Path(str(state_dir))) if state_dir else output / ".solo_mode",
            self._accounts(file),
            layout.highlight_linebreaks,
            bool(layout.instance_display.fields),
            self.authentication.method == "database",
        )

    def _accounts(self, file: ProjectFile) -> Path:
        given = self.authentication
        # Beside the output folder, or inside it where its name ends with a slash.
        beside = os.path.dirname(str(file.document.data.get("output_annotation_dir") or ""))  # noqa: PTH120
        usual = given.user_config_path or Path(beside, "user_config.json")
        try:
            return file.inside(
                Path(given.database_url.removeprefix(SQLITE) if given.method == "database" else usual)
            )
        except ValueError as error:
            file.warn("authentication", f"No password comes along: {error}.")
            return file.root
