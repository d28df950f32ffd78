PREFIX ?= /usr/local
GO     ?= go
# Extra flags for the tests and benchmarks, such as TESTFLAGS='-run Scenarios/kernel -v'.
TESTFLAGS ?=

# One setting for every target: the programs are static, and all share a build cache.
export CGO_ENABLED := 0

CLAUDE_CODE := 2.1.358
STAGE       := $(CURDIR)/build/stage
BUILD       := $(GO) build -buildvcs=false
SUDO        := $(if $(filter 0,$(shell id -u)),,sudo)
AS_ROOT     := $(SUDO) env 'PATH=$(PATH)' 'CI=$(CI)' 'VIGIL_STAGE=$(STAGE)'
# sudo only if the nearest directory of PREFIX that exists is not ours to write.
AS_OWNER     = $(shell d='$(PREFIX)'; until [ -e "$$d" ]; do d=$$(dirname "$$d"); done; [ -w "$$d" ] || echo "sudo env 'PATH=$$PATH'")

.PHONY: build install demo test bench lint generate test-kernels tools stage rig clean

build:
	$(BUILD) -ldflags '$(STAMP)' -o build/bin/ ./cmd/vigil ./cmd/vigild ./cmd/vigil-hook

install: build
	$(AS_OWNER) install -C -D -t '$(PREFIX)/bin' build/bin/vigil build/bin/vigild build/bin/vigil-hook
	$(AS_OWNER) hack/falkordb '$(PREFIX)/lib/vigil'

demo: stage
	@$(BUILD) -o build/demo ./e2e/demo
	@$(AS_ROOT) build/demo

test: stage
	$(GO) test -exec "$(AS_ROOT)" -count 1 -timeout 15m ./... $(TESTFLAGS)

bench: stage
	$(GO) test -exec "$(AS_ROOT)" -p 1 -run '^$$' -bench . -timeout 1h ./... $(TESTFLAGS)

lint:
	hack/lint ./...

generate:
	hack/need clang-19 llvm-19 libbpf-dev
	$(GO) generate ./sensor

test-kernels: stage
	GOARCH=arm64 $(BUILD) ./...
	$(GO) test -c -o build/e2e.test ./e2e
	hack/test-kernels $(TESTFLAGS)

# The stage holds all that the end-to-end tests put in a box.
stage: tools rig
	@$(MAKE) -s install PREFIX='$(STAGE)/vigil'

# The real programs that the scenarios run.
tools:
	@hack/need bubblewrap busybox-static ca-certificates curl dbus-bin dbus-daemon git gnupg openssh-client openssl \
		postgresql-client python3 python3-pip socat tmux wget xz-utils $(TOOLS) $(if $(shell command -v npm),,npm)

rig: tools $(STAGE)/client/$(CLAUDE_CODE) $(STAGE)/rig/gocache
	@$(BUILD) -o '$(STAGE)/rig/bin/' ./e2e/probe ./e2e/standin ./e2e/cost/work ./cmd/vigil-hook/testdata/empty
	@GOARCH=$(if $(filter arm64,$(shell $(GO) env GOARCH)),arm,386) $(BUILD) -o '$(STAGE)/rig/bin/' ./e2e/probe32
	@for name in claude docker-compose; do install -C -D '$(STAGE)/rig/bin/standin' '$(STAGE)/rig/named/'$$name; done

# The standard library, compiled once for the Go project that scenarios build.
$(STAGE)/rig/gocache:
	GOCACHE='$@.new' $(GO) build fmt os
	@chmod -R a+rX '$@.new' && mv '$@.new' '$@'

$(STAGE)/client/$(CLAUDE_CODE): | tools
	npm install --silent --no-audit --no-fund --prefix '$(@D)' @anthropic-ai/claude-code@$(CLAUDE_CODE)
	@touch '$@'

clean:
	rm -rf build

include $(wildcard hack/*.mk)
