// The files that say what a project needs installed.

const MANIFEST = new RegExp(
  [
    "package\\.json|deno\\.jsonc?|pnpm-workspace\\.yaml|npm-shrinkwrap\\.json|composer\\.json",
    "pyproject\\.toml|setup\\.(?:py|cfg)|Pipfile|environment\\.ya?ml|pixi\\.toml",
    "(?:.*[-_])?(?:requirements|constraints)(?:[-_./].*)?\\.(?:txt|in)",
    "Cargo\\.toml|go\\.(?:mod|sum|work)|Gemfile|.+\\.gemspec|mix\\.exs|pubspec\\.yaml|Podfile",
    "pom\\.xml|(?:build|settings)\\.gradle(?:\\.kts)?|libs\\.versions\\.toml|build\\.sbt",
    "Package\\.(?:swift|resolved)|conanfile\\.(?:txt|py)|vcpkg\\.json|.+\\.[cf]sproj|.+\\.cabal",
    ".+[-.]lock(?:b|file|\\.json|\\.ya?ml|\\.toml|\\.hcl)?|pylock(?:\\..+)?\\.toml",
  ]
    .map((names) => `(?:^|/)(?:${names})$`)
    .join("|"),
);

/** Lock files count too. */
export const isManifest = (name: string): boolean => MANIFEST.test(name);
