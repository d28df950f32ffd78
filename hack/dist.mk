# Packages. VERSION=1.2.0 overrides what git says.
ifneq ($(origin VERSION),command line)
VERSION := $(shell hack/version)
endif
STAMP := -X vigil/internal/support/version.number=$(VERSION)

TOOLS += libarchive-tools man-db pigz rpm zstd

.PHONY: dist test-dist install-demo

# `vigil demo` is installed with the rest.
install: install-demo
install-demo:
	$(BUILD) -ldflags '-s -w' -o build/demo-bin/ ./e2e/demo ./e2e/standin
	$(AS_OWNER) install -C -D -t '$(PREFIX)/lib/vigil/demo/bin' build/demo-bin/demo build/demo-bin/standin

dist:
	rm -rf build/dist build/dist-prefix
	@$(MAKE) -s install PREFIX='$(CURDIR)/build/dist-prefix' BUILD='$(BUILD) -trimpath' STAMP='-s -w $(STAMP)'
	@GOFLAGS='$(GOFLAGS) -trimpath' VERSION='$(VERSION)' hack/dist build/dist-prefix build/dist

test-dist: dist
	@GOFLAGS='$(GOFLAGS) -trimpath' VERSION='$(VERSION).1' hack/dist build/dist-prefix build/dist-prefix/newer >/dev/null
	$(AS_ROOT) 'KERNEL=$(KERNEL)' 'ACCEL=$(ACCEL)' hack/test-dist build/dist build/dist-prefix/newer
