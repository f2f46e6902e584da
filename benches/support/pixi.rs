//! pixi on a loopback channel that holds a bundle's own conda packages.

use std::fs;
use std::process::Command;

use ponypack::bundle::Input;
use serde_json::{Map, json};

use super::*;

/// Serves `packages` alone, without dependencies, from `site/conda`, and locks `pixi/` to them.
pub fn pixi_workspace<'a>(
    world: &World,
    packages: impl IntoIterator<Item = &'a Input>,
    server: &Server,
) {
    let (mut records, mut wanted) = (Map::new(), String::new());
    for Input { name, version, pin, .. } in packages {
        let (version, sha256) = (version.as_ref().unwrap(), pin.digest().to_string());
        let (file, bytes) = (
            format!("{name}-{version}-0.conda"),
            fs::read(inputs().join("downloads").join(&sha256)).unwrap(),
        );
        world.write(&format!("site/conda/linux-64/{file}"), &bytes);
        records.insert(file, json!({ "name": name, "version": version, "build": "0", "build_number": 0, "sha256": sha256, "size": bytes.len(), "subdir": "linux-64" }));
        wanted += &format!("'{name}' = '*'\n");
    }
    world.write(
        "site/conda/linux-64/repodata.json",
        json!({ "packages.conda": records }).to_string(),
    );
    world.write("site/conda/noarch/repodata.json", "{}");
    world.write("pixi/pixi.toml", format!("[workspace]\nchannels = ['{}/conda']\nplatforms = ['linux-64']\n[dependencies]\n{wanted}", server.url));
    ok(&mut with_pixi_home(world, shell(&world.path(""), "pixi lock --manifest-path pixi")));
}

/// A cold install of that workspace into `out`.
pub fn pixi_install(world: &World) -> Command {
    let script = "cp pixi/pixi.* out; pixi install --frozen --manifest-path out; test -x out/.pixi/envs/default/bin/lld";
    with_pixi_home(world, shell(&world.path(""), script))
}

pub fn with_pixi_home(world: &World, mut command: Command) -> Command {
    command
        .envs(["HOME", "PIXI_HOME", "PIXI_CACHE_DIR"].map(|name| (name, world.path("out/home"))))
        .env("no_proxy", "127.0.0.1");
    command
}
