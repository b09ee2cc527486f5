from annotation.options import Assignment
from projects.lifecycle.actions import STARTING_SETTINGS

STARTING_SETTINGS.append(Assignment(labels_per_item=1))
