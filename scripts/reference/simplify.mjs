// A loop's types pass seven type parameters along. They matter to the compiler, and would bury the options on a page.
import { makeRecursiveVisitor, ReflectionKind } from 'typedoc';

const SHOWN_WITH_ARGUMENTS =
  /^(?:Promise|PromiseLike|Awaitable|Observable|Partial|Pick|Omit|Record|Readonly|Required|NoInfer|OneOrMore|Schema|IfDepsRequired|WithDeps)$/;

function onlyPassesParameter(type) {
  if (type.type === 'indexedAccess') return onlyPassesParameter(type.objectType);
  if (type.name === 'NoInfer') return onlyPassesParameter(type.typeArguments[0]);
  return type.refersToTypeParameter === true;
}

const dropPassedArguments = makeRecursiveVisitor({
  reference(type) {
    if (!SHOWN_WITH_ARGUMENTS.test(type.name) && type.typeArguments?.some(onlyPassesParameter))
      type.typeArguments = undefined;
  },
});

export function simplify(project) {
  for (const reflection of project.getReflectionsByKind(ReflectionKind.All)) {
    // A name that begins with a tilde only carries a type.
    if (/^['"]?~/.test(reflection.name)) project.removeReflection(reflection);
    reflection.type?.visit(dropPassedArguments);
    reflection.typeParameters = reflection.extendedTypes = reflection.extendedBy = reflection.typeHierarchy = undefined;
    reflection.inheritedFrom = reflection.overwrites = undefined;
  }
}
