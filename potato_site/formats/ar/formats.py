"""Django has no Arabic format for a date with its time, and would use the American one."""

DATETIME_FORMAT = "j F Y، H:i"
