--
-- PostgreSQL database cluster dump
--

\restrict KGplsYTnv6HgJoctpvxJrPigInV13KHAoSZGwsszuHya9ygUtS5fZ0dcm2Ahece

SET default_transaction_read_only = off;

SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;

--
-- Roles
--

CREATE ROLE postgres;
ALTER ROLE postgres WITH SUPERUSER INHERIT CREATEROLE CREATEDB LOGIN REPLICATION BYPASSRLS;

--
-- User Configurations
--








\unrestrict KGplsYTnv6HgJoctpvxJrPigInV13KHAoSZGwsszuHya9ygUtS5fZ0dcm2Ahece

--
-- Databases
--

--
-- Database "template1" dump
--

\connect template1

--
-- PostgreSQL database dump
--

\restrict GZFJ0AhZAMUICG21yxIFpTJvGPaNfZbLomT7LdVKJld4jnkNh1y2J8AM5ej1xoJ

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- PostgreSQL database dump complete
--

\unrestrict GZFJ0AhZAMUICG21yxIFpTJvGPaNfZbLomT7LdVKJld4jnkNh1y2J8AM5ej1xoJ

--
-- Database "assay_test" dump
--

--
-- PostgreSQL database dump
--

\restrict KV7QbQg57WsRHH2GFvaS7fdnLGurH2JWseemiq0zlS9NOkGpaQe5rJRQO3zPBlS

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: assay_test; Type: DATABASE; Schema: -; Owner: postgres
--

CREATE DATABASE assay_test WITH TEMPLATE = template0 ENCODING = 'UTF8' LOCALE_PROVIDER = libc LOCALE = 'C.UTF-8';


ALTER DATABASE assay_test OWNER TO postgres;

\unrestrict KV7QbQg57WsRHH2GFvaS7fdnLGurH2JWseemiq0zlS9NOkGpaQe5rJRQO3zPBlS
\connect assay_test
\restrict KV7QbQg57WsRHH2GFvaS7fdnLGurH2JWseemiq0zlS9NOkGpaQe5rJRQO3zPBlS

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: orders; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.orders (
    id integer
);


ALTER TABLE public.orders OWNER TO postgres;

--
-- Data for Name: orders; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.orders (id) FROM stdin;
41
\.


--
-- PostgreSQL database dump complete
--

\unrestrict KV7QbQg57WsRHH2GFvaS7fdnLGurH2JWseemiq0zlS9NOkGpaQe5rJRQO3zPBlS

--
-- Database "postgres" dump
--

\connect postgres

--
-- PostgreSQL database dump
--

\restrict 4LDq3bgu33sVA2CxtXARRiSCXBZJlwR1LAkqivturAX9d7DiNvwyaWjhJBhkYwY

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- PostgreSQL database dump complete
--

\unrestrict 4LDq3bgu33sVA2CxtXARRiSCXBZJlwR1LAkqivturAX9d7DiNvwyaWjhJBhkYwY

--
-- PostgreSQL database cluster dump complete
--

