# Claude Code's mod is embedded as TypeScript, which the client runs as it is. The page's compiler checks its types.
.PHONY: check-mod

lint: check-mod

check-mod: internal/views/web/page/node_modules/.package-lock.json
	internal/views/web/page/node_modules/.bin/tsc -p internal/clients/mod
