import { useLayoutEffect, useState } from 'react';

/** The page follows the system until the function that this gives is called. */
export function useTheme(): () => void {
  const [chosen, setChosen] = useState<'light' | 'dark'>();
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosen ?? '';
  }, [chosen]);
  return () => {
    const isDark = chosen ? chosen === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    setChosen(isDark ? 'light' : 'dark');
  };
}
