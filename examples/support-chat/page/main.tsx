import { type MouseEvent, type ReactElement, StrictMode, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { Customer } from './customer.js';
import { Staff } from './staff.js';

function App(): ReactElement {
  const [customer, setCustomer] = useState(sessionStorage.getItem('customer') ?? 'ann');
  function signIn(name: string): void {
    sessionStorage.setItem('customer', name);
    setCustomer(name);
  }
  return (
    <main onClickCapture={ignoreRepeatedClick}>
      <header>
        <h1>Support chat</h1>
        <p>
          A refund waits until the staff approve it. Reload, or restart the server: nothing is lost. A few rules stand
          in for the model.
        </p>
      </header>
      <Customer name={customer} signIn={signIn} />
      <Staff />
    </main>
  );
}

/** The second click of a double click would press a button again, or one that has just taken its place. */
function ignoreRepeatedClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  event.stopPropagation();
}

createRoot(document.getElementById('app') as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
