# Makes `apt` an apt-get command that sees these Debian suites, on the machine's own mirror.
# Its settings and lists stay in `scratch`, so the machine's are not changed.
use_suites() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  local mirror suite
  mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | awk '$1 == "bookworm" && /\/debian\/$/ { url = $2 } END { print url }')
  for suite; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?this needs Debian 12} $suite main"
  done >"$scratch/sources.list"
  mkdir -p "$scratch"/{lists,cache/archives}/partial
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$scratch/lists"
    -o "Dir::Cache=$scratch/cache" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
}
