# SPDX-License-Identifier: GPL-2.0
# Installation and packaging.

.PHONY: check-kernel install uninstall deb

modules: check-kernel
check-kernel:
	@scripts/build/check-kernel '$(KDIR)'

install: modules tool ## install the modules and the myna command; PREFIX=/usr/local, DESTDIR=
	@scripts/packaging/install add '$(KDIR)'

uninstall: ## remove them
	@scripts/packaging/install remove

deb: tool ## build a DKMS package, in build/
	@scripts/packaging/build-deb
