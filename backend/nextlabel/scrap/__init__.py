"""Reading a scrap log as people save it."""
