// A silent pipe may be a slow command's, or one that a parent (ssh, a CI runner) holds open and never writes to.
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** Whether the pipe on standard input is a running command's output. Where there is no /proc to tell, it counts as one. */
export function hasProducer(): boolean {
  if (!existsSync('/proc/self/fd/0')) return true;
  const pipe = readlinkSync('/proc/self/fd/0');
  const ownGroup = statusOf('self')?.group;
  return readdirSync('/proc').some((pid) => {
    if (!/^\d+$/.test(pid)) return false;
    try {
      return readlinkSync(`/proc/${pid}/fd/1`) === pipe;
    } catch (thrown) {
      // The files of `sudo command` are hidden from us, but a pipeline's commands share a process group.
      return (thrown as NodeJS.ErrnoException).code === 'EACCES' && statusOf(pid)?.group === ownGroup && !isAbove(pid);
    }
  });
}

function isAbove(pid: string, below = 'self'): boolean {
  const parent = statusOf(below)?.parent;
  return parent !== undefined && (parent === pid || isAbove(pid, parent));
}

/** Nothing for a process that has ended. */
function statusOf(pid: string): { parent?: string; group?: string } | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return state === 'Z' ? undefined : { parent, group };
  } catch {
    return undefined;
  }
}
