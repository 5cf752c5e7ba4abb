import { type ReactElement, StrictMode, useState } from 'react';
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
    <main>
      <header>
        <h1>Support chat</h1>
        <p>
          A refund waits until the staff approve it. Reload at any moment: nothing is lost. A few rules stand in for the
          model.
        </p>
      </header>
      <Customer key={customer} name={customer} signIn={signIn} />
      <Staff />
    </main>
  );
}

createRoot(document.getElementById('app') as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
