"""The steps of project.yml. Each runs from the project's folder as `python -m scripts.NAME`."""
