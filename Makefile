# make             build the tools into target/bin
# make install     install them with their manual and completions (PREFIX, DESTDIR); also uninstall
# make demo        run a small batch on a scripted model, and merge its patches
# make test        run every test; also lint, bench (BENCH=arguments) and chaos
# make ollama-check  run the built-in agent against a real local model
# make man         regenerate man/man*/ and completions/
# make dist        pack a tarball that works wherever it is unpacked
# make deb         build a Debian package (MAINTAINER)

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
FISHDIR ?= $(PREFIX)/share/fish/vendor_completions.d

CARGO ?= cargo
export CARGO_TARGET_DIR ?= target
TARGET ?= $(shell rustc -vV | sed -n 's/^host: //p')

# A static binary at a fixed address starts in half the time. `make STATIC=` links dynamically.
HAS_STATIC_LIBC = $(findstring musl,$(TARGET))$(filter /%,$(shell $(CC) -print-file-name=libc.a))
STATIC ?= $(and $(findstring linux,$(TARGET)),$(HAS_STATIC_LIBC),-C target-feature=+crt-static -C relocation-model=static)

TOOLS := $(notdir $(wildcard tools/sa-*))
SECTIONS := $(notdir $(wildcard man/man[1-9]))
SOURCES := Cargo.toml Cargo.lock $(shell find common tools -type f)
BUILT := target/bin/.built
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST = sa-$(VERSION)-$(TARGET)
MAINTAINER ?= The sa contributors

.PHONY: build install uninstall dist deb demo man lint test chaos bench ollama-check debug-build clean

# The stamp lets `sudo make install` follow `make` without running cargo as root.
# Naming the target keeps the flags away from procedural macros, which cannot be static.
build $(BUILT): $(SOURCES)
	RUSTFLAGS="$(RUSTFLAGS) $(STATIC)" $(CARGO) build --release --locked --target $(TARGET) $(TOOLS:%=-p %)
	rm -rf target/bin
	mkdir -p target/bin
	cp $(TOOLS:%="$(CARGO_TARGET_DIR)/$(TARGET)/release/%") target/bin
	touch $(BUILT)

install: $(BUILT)
	install -d "$(DESTDIR)$(BINDIR)" "$(DESTDIR)$(BASHDIR)" "$(DESTDIR)$(ZSHDIR)" "$(DESTDIR)$(FISHDIR)"
	install -m 755 target/bin/* "$(DESTDIR)$(BINDIR)"
	install -m 644 completions/bash/* "$(DESTDIR)$(BASHDIR)"
	install -m 644 completions/zsh/* "$(DESTDIR)$(ZSHDIR)"
	install -m 644 completions/fish/* "$(DESTDIR)$(FISHDIR)"
	set -e; for section in $(SECTIONS); do \
	    install -d "$(DESTDIR)$(MANDIR)/$$section"; \
	    install -m 644 man/$$section/* "$(DESTDIR)$(MANDIR)/$$section"; \
	done

uninstall:
	rm -f $(TOOLS:%="$(DESTDIR)$(BINDIR)/%")
	rm -f $(TOOLS:%="$(DESTDIR)$(BASHDIR)/%") $(TOOLS:%="$(DESTDIR)$(ZSHDIR)/_%") $(TOOLS:%="$(DESTDIR)$(FISHDIR)/%.fish")
	rm -f $(patsubst man/%,"$(DESTDIR)$(MANDIR)/%",$(wildcard man/man[1-9]/*))

dist: $(BUILT)
	rm -rf target/dist
	$(MAKE) install DESTDIR=target/dist PREFIX=/$(DIST)
	cp $(wildcard README.md CHANGELOG.md) LICENSE target/dist/$(DIST)
	tar -C target/dist -czf target/$(DIST).tar.gz $(DIST)
	@echo target/$(DIST).tar.gz

# Debian has its own directory for zsh's completions, and compresses manual pages.
deb: $(BUILT)
	rm -rf target/deb
	umask 022 && $(MAKE) install DESTDIR=target/deb PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions
	gzip -9n target/deb/usr/share/man/*/*
	install -d -m 755 target/deb target/deb/DEBIAN target/deb/usr/share/doc/sa
	install -m 644 README.md CHANGELOG.md target/deb/usr/share/doc/sa
	install -m 644 LICENSE target/deb/usr/share/doc/sa/copyright
	printf '%s\n' 'Package: sa' 'Version: $(VERSION)' "Architecture: $$(dpkg --print-architecture)" \
	    'Maintainer: $(MAINTAINER)' "Installed-Size: $$(du -sk target/deb/usr | cut -f1)" \
	    $(if $(STATIC),,'Depends: libc6') 'Recommends: git, ca-certificates' 'Section: devel' 'Priority: optional' \
	    'Description: run coding agents as Unix jobs' \
	    ' Launch, steer and wait for pi, Claude Code, Codex or a built-in agent from' \
	    ' pipelines, cron, Makefiles and CI, and merge their patches into one branch.' \
	    >target/deb/DEBIAN/control
	dpkg-deb --root-owner-group --build target/deb target

demo: $(BUILT)
	@PATH="$(CURDIR)/target/bin:$$PATH" man/demo

man:
	$(CARGO) run --quiet -p sa-manual

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	shellcheck man/demo tests/ollama-check
	$(CARGO) run --quiet --locked -p sa-manual -- --check

debug-build:
	tests/setup
	$(CARGO) build --workspace --locked

test: debug-build
	$(CARGO) test --workspace --locked --no-fail-fast

chaos: debug-build
	SA_CHAOS_RUNS=10000 SA_CHAOS_WORKERS=1000 $(CARGO) test --workspace --locked --test e2e chaos -- --nocapture

ollama-check:
	$(CARGO) build --workspace --locked
	tests/ollama-check

# The benchmark must unwind on a panic, so that it ends the processes that it started.
bench: build
	tests/setup
	SA_TEST_BIN="$(CURDIR)/target/bin" CARGO_PROFILE_RELEASE_PANIC=unwind CARGO_PROFILE_RELEASE_LTO=false \
	    $(CARGO) run --release --locked -p sa-tests --bin sa-bench -- $(BENCH)

clean:
	$(CARGO) clean
	rm -rf target
