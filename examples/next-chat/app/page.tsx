import { redirect } from 'next/navigation';
import type { ReactNode } from 'react';
import { StoredChat } from './chat';

export default async function Page({ searchParams }: PageProps<'/'>): Promise<ReactNode> {
  const { chat } = await searchParams;
  if (typeof chat !== 'string') redirect(`/?chat=${crypto.randomUUID()}`);
  return <StoredChat key={chat} id={chat} />;
}
