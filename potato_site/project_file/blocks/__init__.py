"""The blocks of a project file. A new one is one class and one entry here."""

from potato_site.project_file.block import Block
from potato_site.project_file.blocks.assignment import AssignmentBlock
from potato_site.project_file.blocks.crowd import CrowdBlock
from potato_site.project_file.blocks.data import DataFiles
from potato_site.project_file.blocks.engine import LabelingEngine
from potato_site.project_file.blocks.judge_alignment import JudgeAlignment
from potato_site.project_file.blocks.layout import ItemLayout
from potato_site.project_file.blocks.project import (
    AimKey,
    Folder,
    GoldHandout,
    People,
    ProjectKeys,
    ReceivedTraces,
    ReviewAndAgreement,
)
from potato_site.project_file.blocks.saved_work import SavedWork
from potato_site.project_file.blocks.schemes import Schemes
from potato_site.project_file.blocks.solo import SoloMode
from potato_site.project_file.blocks.sources import AiSupport
from potato_site.project_file.blocks.steps import StepsBlock
from potato_site.project_file.blocks.stream import StreamBlock
from potato_site.project_file.blocks.suggestions import SuggestionsBlock

# They are checked and applied in this order, and each may read those before it.
BLOCKS: list[type[Block]] = [
    Folder,
    ProjectKeys,
    AimKey,
    People,
    ItemLayout,
    Schemes,
    DataFiles,
    AssignmentBlock,
    SuggestionsBlock,
    GoldHandout,
    StepsBlock,
    CrowdBlock,
    ReviewAndAgreement,
    ReceivedTraces,
    AiSupport,
    JudgeAlignment,
    LabelingEngine,
    SoloMode,
    StreamBlock,
    SavedWork,
]
