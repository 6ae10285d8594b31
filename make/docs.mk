# The manual, as a site in build/site. mkdocs.yml makes a broken link or an unlisted page an error.
.PHONY: docs site

docs: .venv/.tools .venv/.installed
	python tools/write_compatibility.py
	$(MAKE) site

# It regenerates nothing, so that the tests can still tell when compatibility.md is out of date.
site: .venv/.tools
	mkdocs build

lint-python: site
