export type { McpConfig, McpServerConfig } from './config.js';
export { connectMcpServer, connectMcpServers, type McpConnection, type McpOptions, mcpActions } from './connect.js';
export type { McpInput } from './variables.js';
