"""The 24-hour clock, for the admin and the other pages alike. Django looks for it under the language's name."""

TIME_FORMAT = "H:i"
DATETIME_FORMAT = "j M Y, H:i"
