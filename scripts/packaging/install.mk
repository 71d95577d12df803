# SPDX-License-Identifier: GPL-2.0
# Installation and packaging.

.PHONY: check-kernel install uninstall deb optional-card install-lab uninstall-lab deb-lab

modules: check-kernel
check-kernel:
	@scripts/build/check-kernel '$(KDIR)'

# The modules do not need the card, so what keeps it from being built does not stop them.
optional-card:
	@$(MAKE) card || echo 'myna: going on without myna-card' >&2

install: modules tool optional-card ## install the modules, myna and myna-card; PREFIX=/usr/local, DESTDIR=
	@scripts/packaging/install add '$(KDIR)'

uninstall: ## remove them
	@scripts/packaging/install remove

deb: tool optional-card ## build a DKMS package, in build/
	@scripts/packaging/build-deb

install-lab: tool card ## install myna-lab, with myna and myna-card; PREFIX=/usr/local, DESTDIR=
	@scripts/packaging/install-lab add

uninstall-lab: ## remove it
	@scripts/packaging/install-lab remove

deb-lab: tool card ## build its package, in build/
	@scripts/packaging/build-lab-deb
