"""The measured answers to the small real cases in repros/: last good, first bad, last bad, first fixed."""

ANSWERS = {
    "packaging_legacy_version": ("21.3", "22.0", "25.0", None),
    "werkzeug_trailing_slash": ("2.1.2", "2.2.0", "2.2.1", "2.2.2"),
    "click_yanked_default": ("8.2.1", "8.2.2", "8.5.1", None),
    "click_typed_flag": ("8.1.8", "8.2.0", "8.2.0", "8.2.1"),
    "pydantic_api_not_yet_there": ("1.5.1", "1.6", "1.6", "1.6.1"),
    "rich_zero_width_hang": ("14.2.0", "14.3.0", "14.3.2", "14.3.3"),
    "sqlalchemy_backported_fix": (None, None, "2.0.19", "2.0.20"),
}
