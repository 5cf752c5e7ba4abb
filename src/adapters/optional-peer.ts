/** Loads an optional peer dependency. If it isn't installed, the error has the command that installs it. */
export async function importPeer<Module>(
  load: () => Promise<Module>,
  entryPoint: string,
  packages: string,
): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    if (!/MODULE_NOT_FOUND$/.test(String((cause as { code?: unknown }).code))) throw cause;
    throw new Error(`${entryPoint} needs ${packages}. Run: npm install ${packages}`, { cause });
  }
}
