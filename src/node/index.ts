export { fileAttachment, openAttachment, type SpooledAttachment, spoolAttachment } from './file-attachment.js';
