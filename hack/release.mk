# The release that wrote state of format 1, from which TestUpgrade starts. It is built from git's history, by its own
# Makefile, once. Without the history, that test is skipped, or with CI=true fails.
FORMAT_1 := 14a153986345b5d4ea8f33e32afef5498bea7ec9

test: $(if $(shell git cat-file -e '$(FORMAT_1)^{commit}' 2>/dev/null && echo known),$(STAGE)/format-1)

$(STAGE)/format-1:
	@git cat-file -e '$(FORMAT_1)^{commit}' || \
		{ echo "git's history lacks the release $(FORMAT_1): use a full clone, or run 'git fetch --unshallow'" >&2; exit 1; }
	rm -rf '$@.src' '$@.new' && mkdir -p '$@.src'
	git archive $(FORMAT_1) | tar -x -C '$@.src'
	$(MAKE) -s -C '$@.src' -o install-demo install PREFIX='$@.new'
	@rm -rf '$@.src' && mv '$@.new' '$@'
