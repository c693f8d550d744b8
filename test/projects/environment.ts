// Points every tool at the download cache, which outlives the scratch homes.
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

export const CACHE_VARIABLE = "PI_DELEGATE_PROJECTS_CACHE";
export const NAMES_VARIABLE = "PI_DELEGATE_PROJECTS";
/** rustup would look for its toolchains in the scratch home. */
export const RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");

export function toolEnvironment(cache: string, home: string): Record<string, string> {
  const installed = ["pnpm/node_modules/.bin", "uv/bin", "gradle/bin"];
  const mavenRepository = join(cache, "maven");
  return {
    PATH: [...installed.map((bin) => join(cache, "tools", bin)), process.env.PATH].join(delimiter),
    DOWNLOADS: cache,
    NO_COLOR: "1",
    npm_config_cache: join(cache, "npm"),
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_update_notifier: "false",
    pnpm_config_store_dir: join(cache, "pnpm/store"),
    pnpm_config_cache_dir: join(cache, "pnpm/cache"),
    pnpm_config_update_notifier: "false",
    PIP_DISABLE_PIP_VERSION_CHECK: "1",
    RUSTUP_HOME,
    CARGO_HOME: join(cache, "cargo"),
    GOMODCACHE: join(cache, "go/modules"),
    GOCACHE: join(cache, "go/builds"),
    GOFLAGS: "-modcacherw",
    GOTOOLCHAIN: "local",
    // Java takes the home folder from the user database, and not from HOME.
    MAVEN_OPTS: `-Duser.home=${home} -Dmaven.repo.local=${mavenRepository}`,
    GRADLE_USER_HOME: join(home, ".gradle"),
  };
}

export function offlineEnvironment(cache: string, home: string): Record<string, string> {
  return {
    ...toolEnvironment(cache, home),
    npm_config_offline: "true",
    pnpm_config_offline: "true",
    PIP_NO_INDEX: "1",
    PIP_FIND_LINKS: join(cache, "wheels"),
    UV_OFFLINE: "1",
    CARGO_NET_OFFLINE: "true",
    GOPROXY: "off",
  };
}
