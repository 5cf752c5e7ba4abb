// The routes that other libraries' clients use.
import { postAgUi } from './ag-ui.js';
import { postChat, resumeChat } from './ai-sdk-chat.js';

export const chatRoutes = {
  '/chat': { POST: postChat },
  '/chat/:id/stream': { GET: resumeChat },
  '/ag-ui': { POST: postAgUi },
};
