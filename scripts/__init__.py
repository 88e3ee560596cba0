"""The steps of project.yml's workflow. Each runs from the project's folder as `python -m scripts.NAME`."""
