/** A list of what may pass, since a key can go by any name. The command can set more, as in `MODE=test make check`. */
const PASSED_ON = new Set(
  [
    'PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TZ CI TMPDIR TMP TEMP LD_LIBRARY_PATH',
    'XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS',
    'SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERPROFILE APPDATA LOCALAPPDATA PROGRAMFILES PROGRAMDATA',
    'NODE_PATH NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DIR PYTHONPATH PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX JAVA_HOME CLASSPATH',
    'GOPATH GOROOT GOCACHE GOMODCACHE CARGO_HOME RUSTUP_HOME GEM_HOME GEM_PATH DOTNET_ROOT CC CXX PKG_CONFIG_PATH SDKROOT',
  ].flatMap((names) => names.split(' ')),
);

export function checkEnvironment(): NodeJS.ProcessEnv {
  const passed = Object.entries(process.env).filter(([name]) => PASSED_ON.has(name.toUpperCase()));
  // Python takes its cached bytecode for a file of the same size and second, which a quick revision can be.
  return { ...Object.fromEntries(passed), NO_COLOR: '1', PYTHONDONTWRITEBYTECODE: '1' };
}
