# SPDX-License-Identifier: GPL-2.0
# myna-card, the adapter as a PCI function for QEMU.

include drivers/infiniband/sw/myna/card/native/native.mk

# All but main(), which the card's tests replace
CARD_SOURCES := $(NATIVE_ENGINE) $(wildcard $(ENGINE)/eth/*.c $(ENGINE)/fw/card/*.c) \
	$(filter-out $(CARD)/main.c,$(wildcard $(CARD)/*.c))
CARD_FLAGS := -D_GNU_SOURCE -DVERSION=\"$(VERSION)\"

$(eval $(call native,card,$(CC) -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	$(CARD_FLAGS) $(CFLAGS),$(CARD)))

build/myna-card: $(call native_objects,card,$(CARD_SOURCES) $(CARD)/main.c)
	@$(CC) -Wl,-z,relro,-z,now $(LDFLAGS) $^ -lisal -o $@

.PHONY: card
card: ## build the virtual card for QEMU, as build/myna-card
	@scripts/build/packages native
	@$(MAKE) -s -j$(shell nproc) build/myna-card
