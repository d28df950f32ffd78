# The script of `vigil ui`'s page. It is bundled with its libraries from npm, at the
# versions and hashes in package-lock.json, and vigild embeds the result.
PAGE := internal/views/web/page
TOOLS += chromium

.PHONY: page check-page screenshot

build: page
lint: check-page
page: $(PAGE)/static/app.js

$(PAGE)/node_modules/.package-lock.json: $(PAGE)/package-lock.json
	@command -v npm >/dev/null || hack/need npm
	cd $(PAGE) && npm ci --silent --no-audit --no-fund --ignore-scripts --include=dev

$(PAGE)/static/app.js: $(PAGE)/node_modules/.package-lock.json $(PAGE)/package.json $(wildcard $(PAGE)/src/*)
	cd $(PAGE) && tail -n +1 node_modules/preact/LICENSE node_modules/@dagrejs/*/LICENSE >static/licences.txt
	cd $(PAGE) && npm run --silent build

check-page: $(PAGE)/node_modules/.package-lock.json
	cd $(PAGE) && npm run --silent check

screenshot: stage
	@hack/need fonts-inter fonts-jetbrains-mono
	$(GO) test -exec "$(AS_ROOT)" -count 1 ./e2e/web -run Pages -screenshots '$(CURDIR)/build/screenshots'
	cp build/screenshots/decision-dark.png docs/ui.png
