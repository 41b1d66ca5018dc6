from .chapter import Chapter as Chapter
