// The routes that other libraries' clients use.
import { postAgUi } from './dialects/ag-ui.js';
import { postChat, readChat, resumeChat } from './dialects/ai-sdk-chat.js';

export const chatRoutes = {
  '/chat': { POST: postChat },
  '/chat/:id': { GET: readChat },
  '/chat/:id/stream': { GET: resumeChat },
  '/ag-ui': { POST: postAgUi },
};
