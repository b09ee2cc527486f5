"""The work that Potato saved in the project's folder. It comes along once."""

from pathlib import Path

from potato_site.moving_in.folder import PotatoFolder
from potato_site.project_file.block import Block
from potato_site.project_file.blocks.layout import ItemLayout
from potato_site.project_file.blocks.project import ProjectKeys
from potato_site.project_file.changes import Load
from potato_site.project_file.file import ProjectFile

MOVED_IN = "saved_work"


class SavedWork(Block):
    order = 90

    bring_saved_work: bool = True

    def check(self, file: ProjectFile) -> None:
        if not file.errors and self.bring_saved_work:
            try:
                file.inputs.update(_folder(file).saved_files())
            except ValueError as error:
                file.error("solo_mode.state_dir", f"{error}.")

    def finish(self, load: Load) -> None:
        folder = _folder(load.file) if self.bring_saved_work else None
        if folder is None or not (files := folder.saved_files()):
            return
        changed = load.changed(f"{MOVED_IN}.files", files)
        if not load.memory.get(MOVED_IN):
            from potato_site.moving_in.arrival import move_in

            for line in move_in(load.actor, folder):
                load.tell(line)
            load.memory[MOVED_IN] = True
        elif changed:
            load.tell("Potato's saved files have changed since its work came along. They are not read again.")


def _folder(file: ProjectFile) -> PotatoFolder:
    keys, layout, solo = file.block(ProjectKeys), file.block(ItemLayout), file.document.data.get("solo_mode")
    assert keys is not None and layout is not None
    output, state_dir = keys.output(file), isinstance(solo, dict) and solo.get("state_dir")
    solo_dir = file.inside(Path(str(state_dir))) if state_dir else output / ".solo_mode"
    return PotatoFolder(
        file.root, output, solo_dir, layout.highlight_linebreaks, bool(layout.instance_display.fields)
    )
